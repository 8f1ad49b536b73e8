/* A shared library that calls back into the program, from a function and from its constructor. */
void dump(const char *scene);

void through_library(void (*callback)(const char *), const char *scene) {
	callback(scene);
	__asm__ volatile("");
}

__attribute__((constructor)) static void construct(void) {
	dump("constructor");
	__asm__ volatile("");
}
