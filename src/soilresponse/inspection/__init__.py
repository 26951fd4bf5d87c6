"""What is wrong with a station's records: flags, and breaks against the fitted response."""
