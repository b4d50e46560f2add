password: change-me-first
