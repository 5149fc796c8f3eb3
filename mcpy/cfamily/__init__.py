"""All that the engine knows of the text of C and C++: includes, comments, macros and preprocessed output."""
