"""Plain data, its stored forms and the rules that need no process. Knows no step."""
