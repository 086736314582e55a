"""What each feature costs through each interface, beside a floor and at ten times the size."""
