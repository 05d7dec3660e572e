"""From a request to cases: the devices, the subjects, and the values that the user left out."""
