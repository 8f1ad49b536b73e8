/* Prints the address of main, then the process's mappings. */
#include <stdio.h>

int main(void) {
	printf("%p\n", (void *)main);
	FILE *maps = fopen("/proc/self/maps", "r");
	for (int c; (c = getc(maps)) != EOF;)
		putchar(c);
}
