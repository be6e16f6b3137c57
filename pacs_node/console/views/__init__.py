"""One function for each address, in one file for each part of the console."""
