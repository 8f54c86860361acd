"""What makes `sync` a job that runs unattended: its file, state, gate and history."""
