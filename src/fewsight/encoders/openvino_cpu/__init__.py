"""The CPU runtime: towers converted to OpenVINO once, checked, cached and run."""
