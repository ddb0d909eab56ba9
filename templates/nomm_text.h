/* Reading a text file line by line. A mistake names the file and the line. */
#ifndef NOMM_TEXT_H
#define NOMM_TEXT_H

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "nomm_pool.h"

typedef struct {
  Pool *pool;
  const char *path;
  FILE *file;
  int64_t number; /* of the line, or 0 if the text is an argument */
  List line;
  char *at; /* what is left of the line */
} Text;

/* No byte from a file may steer the terminal. */
static inline void print_plainly(const char *text, FILE *file) {
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    const int wide_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
    putc(wide_control || *at < ' ' || *at == 127 ? '?' : *at, file);
    at += wide_control;
  }
}

__attribute__((noreturn, format(printf, 2, 3))) static inline void refuse(const Text *text, const char *format, ...) {
  char problem[400];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  if (!text->number) nomm_fail("%s: %s", text->path, problem);
  nomm_fail("%s, line %" PRId64 ": %s", text->path, text->number, problem);
}

__attribute__((noreturn)) static inline void expected(const Text *text, const char *what) {
  if (!*text->at) refuse(text, "expected %s, and found nothing more", what);
  refuse(text, "expected %s, and found '%.30s'", what, text->at);
}

/* The path "-" is standard input. */
static inline Text open_text(Pool *pool, const char *path) {
  const int piped = !strcmp(path, "-");
  const Text text = {.pool = pool, .path = piped ? "standard input" : path, .file = piped ? stdin : fopen(path, "rb")};
  if (!text.file) nomm_fail("cannot read %s: %s", path, strerror(errno));
  return text;
}

static inline void close_text(Text *text) {
  if (text->file != stdin) fclose(text->file);
  give_back(text->pool, text->line.items);
}

static inline int is_blank(char letter) { return letter == ' ' || letter == '\t'; }
static inline int is_digit(char letter) { return letter >= '0' && letter <= '9'; }

static inline char peek(Text *text) {
  while (is_blank(*text->at)) text->at++;
  return *text->at;
}

/* Moves to the next line, without the blanks around it. Returns 0 at the end of the file. */
static inline int next_line(Text *text) {
  int letter;
  text->line.count = 0;
  text->number++;
  while ((letter = getc_unlocked(text->file)) != EOF && letter != '\n' && letter != '\r') {
    if (!letter)
      refuse(text, "this is not UTF-8 text. If it is compressed, unpack it; if it is UTF-16, save it as UTF-8.");
    PUSH(text->pool, &text->line, char, (char)letter);
  }
  if (ferror(text->file)) nomm_fail("cannot read %s: %s", text->path, strerror(errno));
  const int found = letter != EOF || text->line.count > 0;
  if (letter == '\r' && (letter = getc_unlocked(text->file)) != '\n') ungetc(letter, text->file);
  while (text->line.count && is_blank(((char *)text->line.items)[text->line.count - 1])) text->line.count--;
  PUSH(text->pool, &text->line, char, 0);
  text->at = text->line.items;
  if (!strncmp(text->at, "\xef\xbb\xbf", 3)) text->at += 3;
  peek(text);
  return found;
}

static inline int next_filled_line(Text *text) {
  while (next_line(text))
    if (*text->at) return 1;
  return 0;
}

static inline int accept_mark(Text *text, char mark) { return peek(text) == mark && text->at++; }

static inline int accept_word(Text *text, const char *word) {
  const size_t length = strlen(word);
  if (!peek(text) || strncmp(text->at, word, length) || (text->at[length] && !is_blank(text->at[length]))) return 0;
  text->at += length;
  return 1;
}

static inline void end_line(Text *text, const char *what) {
  if (peek(text)) expected(text, what);
}

/* 3.0 is a whole number too. */
static inline int64_t read_whole(Text *text, const char *what, int64_t least, int64_t most) {
  if (!is_digit(peek(text))) expected(text, what);
  char *end = text->at;
  int64_t value = 0;
  int large = 0;
  for (; is_digit(*end); end++)
    large |= __builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *end - '0', &value);
  if (end[0] == '.' && end[1] == '0') end += 1 + strspn(end + 1, "0");
  if (*end && !is_blank(*end) && *end != ':' && *end != ']') expected(text, what);
  if (large || value < least || value > most)
    refuse(text, "expected %s from %" PRId64 " to %" PRId64 ", and found %.*s", what, least, most,
           (int)(end - text->at < 30 ? end - text->at : 30), text->at);
  text->at = end;
  return value;
}

static inline double read_real(Text *text) {
  char *end;
  peek(text);
  const double value = strtod(text->at, &end);
  if (end == text->at || !isfinite(value) || (*end && !is_blank(*end) && *end != ',')) expected(text, "a number");
  text->at = end;
  return value;
}

/* Keeps the rest of the line, and returns where it lies among the letters. */
static inline int64_t keep_rest(Text *text, List *letters) {
  const int64_t start = letters->count;
  peek(text);
  do PUSH(text->pool, letters, char, *text->at);
  while (*text->at++);
  text->at--;
  return start;
}

#endif
