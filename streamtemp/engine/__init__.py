"""The engine: `learner` is the loop over windows, `queries` answers, and `engine` is what users hold."""
