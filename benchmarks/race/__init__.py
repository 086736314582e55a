"""streamtemp against its peers, in one run, on the same data and cores. Each race is one module."""
