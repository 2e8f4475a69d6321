"""The survey directory: the schemas, files and database through which stages exchange their results."""
