const char* kern(void) { return "pinned"; }
