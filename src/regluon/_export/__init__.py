"""Records a block as a graph whose sizes are symbolic, for every export; and writes MXNet's own pair of files."""
