"""The systems that the DTINE paper was compared with. docs/dtine.md has their figures and departures.

streamtemp replay LOG --window 7d --model benchmarks.rivals.sdne:SDNE --set nodes=2000
"""
