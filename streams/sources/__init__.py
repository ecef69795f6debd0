"""Where records come from: files, pipes, labelled sets and the sample."""
