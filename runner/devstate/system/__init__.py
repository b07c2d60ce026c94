"""The machine: installed files, builds, child processes and locks. Knows no step."""
