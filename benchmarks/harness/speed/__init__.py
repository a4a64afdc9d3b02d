"""The parts of speed.py: the models to time, the timing itself, and the tables and the chart."""
