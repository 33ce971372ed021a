"""A job is NAME.py, which defines JOB, and NAME.cpp. Modules that start with an underscore are shared code."""
