"""From a method to fitted models: each run is planned as a record, and one function executes the plans."""
