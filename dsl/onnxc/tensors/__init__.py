"""Numbers to bits and back for every element type, and tensor data in other files."""
