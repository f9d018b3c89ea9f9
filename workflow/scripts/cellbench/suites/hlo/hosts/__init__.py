"""One program on several hosts. The measuring process only launches and watches them."""
