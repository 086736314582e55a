"""The models that keep a vector for each node: retrofitting, the linear transformations and BCGD."""
