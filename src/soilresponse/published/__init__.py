"""The methods of the two papers, and their neural network."""
