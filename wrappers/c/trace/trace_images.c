/* Handing gpublame the modules that the program loads. */
#include "trace.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PART = 16000 };
static const uint32_t FATBIN_MAGIC = 0xba55ed50, WRAPPER_MAGIC = 0x466243b1;

/* The bytes come from memory or, with none, from a file. */
static void send_image(const char *memory, int file, uint64_t size) {
  for (uint64_t offset = 0; offset < size; offset += PART) {
    uint32_t length = size - offset < PART ? size - offset : PART;
    struct gb_image_record *record;
    if (!gb_await_reader(sizeof *record + length) || !(record = gb_await_room(GB_RECORD_IMAGE, sizeof *record + length))) return;
    *record = (struct gb_image_record){record->header, length, offset, size};
    if (memory) memcpy(record + 1, memory + offset, length);
    else if (syscall(SYS_pread64, file, record + 1, length, offset) != length) return;
    gb_commit(&gb_self, &record->header);
  }
}

static uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }

static uint64_t cubin_size(const char *image) {
  Elf64_Ehdr header;
  if (!gb_is_readable(image, sizeof header)) return 0;
  memcpy(&header, image, sizeof header);
  const char *sections = image + header.e_shoff;
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || !gb_is_readable(sections, sizeof(Elf64_Shdr))) return 0;
  /* A count too large for the header is in the first section's. */
  uint64_t count = header.e_shnum || !header.e_shoff ? header.e_shnum : gb_field32(sections, offsetof(Elf64_Shdr, sh_size));
  if (!gb_is_readable(sections, count * sizeof(Elf64_Shdr))) return 0;
  uint64_t size = later(header.e_shoff + count * sizeof(Elf64_Shdr), header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize);
  for (uint64_t i = 0; i < count; i++) {
    Elf64_Shdr section;
    memcpy(&section, sections + i * sizeof section, sizeof section);
    /* NVIDIA has types of its own for sections that take no room, such as shared memory's. */
    bool takes_room = section.sh_type != SHT_NULL && section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC;
    if (takes_room || section.sh_offset > size) size = later(size, section.sh_offset + section.sh_size);
  }
  return later(size, sizeof header);
}

static uint32_t magic_of(const char *image) { return gb_is_readable(image, 16) ? gb_field32(image, 0) : 0; }

static uint64_t size_of(const char *image) {
  uint32_t magic = magic_of(image);
  if (magic == FATBIN_MAGIC) return (gb_field32(image, 4) >> 16) + gb_field64(image, 8);
  if (memcmp(&magic, ELFMAG, SELFMAG) == 0) return cubin_size(image);
  return gb_text_size(image, 1, UINT32_MAX);
}

void gb_trace_image(const void *image, uint64_t size) {
  GB_KEEP_ERRNO;
  if (!gb_settings()->dumps_modules || !gb_begin_writing()) return;
  /* What the compiler embeds in a program points to its fatbin. */
  if (magic_of(image) == WRAPPER_MAGIC) image = (void *)gb_field64(image, 8), size = 0;
  if (!size) size = size_of(image);
  if (gb_is_readable(image, size)) send_image(image, -1, size);
  gb_end_writing();
}

/* Read now: the file may be a temporary one. */
void gb_trace_image_file(const char *path) {
  GB_KEEP_ERRNO;
  struct stat status;
  if (!gb_settings()->dumps_modules || !gb_begin_writing()) return;
  if (syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0 && S_ISREG(status.st_mode)) {
    int file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
      send_image(NULL, file, status.st_size);
      syscall(SYS_close, file);
    }
  }
  gb_end_writing();
}
