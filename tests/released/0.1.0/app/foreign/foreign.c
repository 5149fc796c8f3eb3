const char* foreign(void) { return ARCHS; }
