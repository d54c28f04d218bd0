context: management
