"""The jobs that worker processes run. Each composes several stages, so that their input is read only once."""
