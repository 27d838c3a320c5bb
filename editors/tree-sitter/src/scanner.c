// Finds where a declaration, a clause or a statement ends. The parser asks only where one may, so
// a line that stops inside brackets or after an operator goes on by itself.

#include "tree_sitter/parser.h"

#include <string.h>

enum Token { LINE_END, RECOVERING };

static bool is_line_break(int32_t c) { return c == '\n' || c == '\r'; }

static bool is_space(int32_t c) {
  return c == ' ' || c == '\t' || c == '\f' || c == 0xA0 || c == 0x3000 || c == 0xFEFF ||
         (c >= 0x2000 && c <= 0x200A);
}

static bool is_in_name(int32_t c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         (c > 0x7F && !is_space(c));
}

// Moves past a comment. A lone slash is no comment.
static bool skip_comment(TSLexer *lexer) {
  lexer->advance(lexer, false);
  if (lexer->lookahead != '/') return false;
  while (!lexer->eof(lexer) && !is_line_break(lexer->lookahead)) lexer->advance(lexer, false);
  return true;
}

// Whether the next line that has code can only be the rest of this one.
static bool goes_on(TSLexer *lexer) {
  for (;;) {
    while (is_space(lexer->lookahead) || is_line_break(lexer->lookahead)) {
      lexer->advance(lexer, false);
    }
    if (lexer->lookahead != '/') break;
    if (!skip_comment(lexer)) return false;
  }
  if (lexer->lookahead == '{') return true;

  char word[7] = {0};
  for (size_t length = 0; length < sizeof word - 1 && is_in_name(lexer->lookahead); length++) {
    word[length] = lexer->lookahead > 0x7F ? '?' : (char)lexer->lookahead;
    lexer->advance(lexer, false);
  }
  return !strcmp(word, "and") || !strcmp(word, "or") || !strcmp(word, "until") ||
         !strcmp(word, "then") || !strcmp(word, "else");
}

bool tree_sitter_hill_external_scanner_scan(void *state, TSLexer *lexer, const bool *valid) {
  (void)state;
  if (valid[RECOVERING] || !valid[LINE_END]) return false;
  lexer->result_symbol = LINE_END;
  lexer->mark_end(lexer);
  while (is_space(lexer->lookahead)) lexer->advance(lexer, false);
  if (lexer->eof(lexer) || lexer->lookahead == ';' || lexer->lookahead == '}') return true;
  if (lexer->lookahead == '/') return skip_comment(lexer) && !goes_on(lexer);
  return is_line_break(lexer->lookahead) && !goes_on(lexer);
}

// The scanner has no state.

void *tree_sitter_hill_external_scanner_create(void) { return NULL; }

void tree_sitter_hill_external_scanner_destroy(void *state) { (void)state; }

unsigned tree_sitter_hill_external_scanner_serialize(void *state, char *buffer) {
  (void)state, (void)buffer;
  return 0;
}

void tree_sitter_hill_external_scanner_deserialize(void *state, const char *buffer, unsigned size) {
  (void)state, (void)buffer, (void)size;
}
