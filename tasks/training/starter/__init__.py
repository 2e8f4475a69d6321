"""The stages that build the starter model. `benchmarks/build_starter.py` runs them."""
