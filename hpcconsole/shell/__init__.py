"""One framed command protocol over a pipe to bash, here or through SSH."""
