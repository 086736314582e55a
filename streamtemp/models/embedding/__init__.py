"""The models that keep a vector for each node: factors, retrofitting, the linear transformations and BCGD."""
