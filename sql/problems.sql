-- One row per problem found in a file.
-- path: The affected file.
-- kind: A short name for this type of problem.
-- message: What is wrong, what was done about it, and what you can do.
SELECT path, kind, message FROM inputs.problems
