"""Tables that users type, or open in a spreadsheet program."""
