-- Writes the last tree-sitter capture of each byte of each file.
local add = vim.treesitter.language.add
if add then
  add("hill", { path = "tree-sitter/hill.so" })
else
  vim.treesitter.require_language("hill", "tree-sitter/hill.so")
end
local parse_query = vim.treesitter.query.parse or vim.treesitter.query.parse_query
local query = parse_query("hill", table.concat(vim.fn.readfile("tree-sitter/queries/highlights.scm"), "\n"))

local paintings = {}
for _, file in ipairs(vim.fn.readfile(vim.env.FILES)) do
  vim.cmd("silent view " .. vim.fn.fnameescape(file))
  local rows = vim.tbl_map(function(line)
    return vim.fn["repeat"]({ "" }, #line)
  end, vim.api.nvim_buf_get_lines(0, 0, -1, true))
  local buffer = vim.api.nvim_get_current_buf()
  local root = vim.treesitter.get_parser(buffer, "hill"):parse()[1]:root()
  for id, node in query:iter_captures(root, buffer, 0, #rows) do
    local first_row, first, last_row, last = node:range()
    for row = first_row, last_row do
      for byte = row == first_row and first or 0, (row == last_row and last or #rows[row + 1]) - 1 do
        rows[row + 1][byte + 1] = query.captures[id]
      end
    end
  end
  table.insert(paintings, rows)
end
vim.fn.writefile({ vim.fn.json_encode(paintings) }, vim.env.PAINTING)
