"""From a config to the files and settings of each job."""
