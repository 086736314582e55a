"""streamtemp in the terms of other libraries: `river` and `networkx`."""
