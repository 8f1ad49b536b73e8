/* Copying a code object's names and line table to the collector, which may
 * only come to them when the object, or the process, is gone. */
#include "python_reader.h"

#include <sys/syscall.h>
#include <unistd.h>

static const struct gb_python_layout *const layout = &gb_python.process.layout;

struct part {
  uint64_t address;
  uint32_t size, width;
};

bool gb_python_write(struct gb_thread *thread, struct gb_python_record fields, uint64_t data) {
  struct gb_python_record *record = gb_reserve(thread, GB_RECORD_PYTHON, sizeof *record + fields.length);
  if (!record) return false;
  fields.header = record->header;
  *record = fields;
  /* Not memcpy: a sanitizer in the program would object if the object is stale. */
  for (uint32_t i = 0; i < fields.length; i += 8) *(uint64_t *)((char *)(record + 1) + i) = gb_peek64(data + i);
  gb_commit(thread, &record->header);
  return true;
}

static bool write_part(struct gb_thread *thread, enum gb_python_part kind, struct part part) {
  enum { PIECE = 8000 };
  uint32_t offset = 0;
  do {
    uint32_t length = part.size - offset < PIECE ? part.size - offset : PIECE;
    struct gb_python_record fields = {.part = kind, .width = part.width, .length = length, .value = offset};
    if (!gb_python_write(thread, fields, part.address + offset)) return false;
    offset += length;
  } while (offset < part.size);
  return true;
}

static bool find_text(struct gb_python_reader reader, uint64_t text, struct part *part) {
  if (!gb_python_can_read(reader, text, layout->text_ascii_data)) return false;
  uint32_t state = gb_peek32(text + layout->text_state) >> layout->text_kind_bit, width = state & GB_PYTHON_KIND_MASK;
  uint64_t length = gb_peek64(text + layout->text_length);
  uint64_t address = !(state & GB_PYTHON_COMPACT) ? gb_python_pointer(reader, text, layout->text_wide_data)
                     : state & GB_PYTHON_ASCII    ? text + layout->text_ascii_data
                                                  : text + layout->text_wide_data;
  *part = (struct part){address, (length < GB_PYTHON_MAX_TEXT ? length : GB_PYTHON_MAX_TEXT) * width, width};
  return (width == 1 || width == 2 || width == 4) && gb_python_can_read(reader, part->address, part->size);
}

static bool find_bytes(struct gb_python_reader reader, uint64_t bytes, struct part *part) {
  if (!gb_python_can_read(reader, bytes, layout->bytes_data)) return false;
  uint64_t size = gb_peek64(bytes + layout->bytes_size);
  *part = (struct part){bytes + layout->bytes_data, size < GB_PYTHON_MAX_LINE_TABLE ? size : GB_PYTHON_MAX_LINE_TABLE, 1};
  return gb_python_can_read(reader, part->address, part->size);
}

/* Empty unless the file's name is relative. */
static struct part find_folder(struct gb_python_space *space, struct part file) {
  char first = file.size ? gb_peek8(file.address) : '/';
  long size = file.width == 1 && (first == '/' || first == '<') ? 0 : syscall(SYS_getcwd, space->folder, sizeof space->folder);
  return (struct part){(uint64_t)space->folder, size > 0 ? size - 1 : 0, 1};
}

/* Parts are aligned, so a word that holds their last byte can be read. */
static uint64_t hash_part(uint64_t hash, struct part part) {
  uint32_t whole = part.size & ~7u, rest = part.size % 8;
  for (uint32_t i = 0; i < whole; i += 8) hash = gb_python_mix(hash, gb_peek64(part.address + i));
  if (rest) hash = gb_python_mix(hash, gb_peek64(part.address + whole) << (64 - 8 * rest));
  return gb_python_mix(hash, (uint64_t)part.width << 32 | part.size);
}

bool gb_python_learn_code(struct gb_python_reader reader, struct gb_python_code *known, uint64_t code, uint64_t identity) {
  struct part parts[GB_PYTHON_CODE] = {0};
  if (!find_text(reader, gb_peek64(code + layout->code_name), &parts[GB_PYTHON_NAME]) ||
      !find_text(reader, gb_peek64(code + layout->code_file), &parts[GB_PYTHON_FILE]) ||
      !find_bytes(reader, gb_peek64(code + layout->code_lines), &parts[GB_PYTHON_LINES]))
    return false;
  int32_t first_line = gb_peek32(code + layout->code_first_line);
  uint64_t content = gb_python_mix(GB_HASH_FACTOR, first_line);
  for (int i = 0; i < GB_PYTHON_CODE; i++) content = hash_part(content, parts[i]);
  if (known->address && known->content == content) {
    known->identity = identity;
    return true;
  }

  parts[GB_PYTHON_FOLDER] = find_folder(reader.space, parts[GB_PYTHON_FILE]);
  for (int i = 0; i < GB_PYTHON_CODE; i++)
    if (!write_part(reader.thread, i, parts[i])) return false;
  struct gb_python_record fields = {.part = GB_PYTHON_CODE, .number = known - reader.space->codes, .value = first_line};
  if (!gb_python_write(reader.thread, fields, 0)) return false;
  reader.space->code_count += !known->address;
  *known = (struct gb_python_code){code, identity, content, .is_ambiguous = known->is_ambiguous || known->identity == identity};
  return true;
}
