"""Each finding once, and the files and the report that are made of them."""
