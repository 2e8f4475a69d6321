"""The stages of the pipeline, as plain functions. Stages do not import each other."""
