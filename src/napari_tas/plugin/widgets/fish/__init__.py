"""The *Count FISH dots* widget and its panels."""
