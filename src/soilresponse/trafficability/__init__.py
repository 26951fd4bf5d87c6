"""May a machine drive on this soil?"""
