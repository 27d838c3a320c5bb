-- A session in Neovim 0.7 or later, through its own client. It exits with 1 if a step fails.
local PATIENCE = 60000

local function session()
  local id = vim.lsp.start_client({ cmd = { vim.env.HILL, "lsp" }, root_dir = vim.fn.getcwd() })
  local buffer = vim.api.nvim_get_current_buf()
  vim.lsp.buf_attach_client(buffer, id)

  local function await_findings(count)
    local has_them = function() return #vim.diagnostic.get(buffer) == count end
    assert(vim.wait(PATIENCE, has_them), vim.inspect(vim.diagnostic.get(buffer)))
  end
  local function ask(method, more)
    local params = vim.tbl_extend("force", vim.lsp.util.make_position_params(0, "utf-16"), more or {})
    local answer = vim.lsp.buf_request_sync(buffer, "textDocument/" .. method, params, PATIENCE)[id]
    return assert(answer.result, vim.inspect(answer))
  end

  await_findings(1)
  local finding = vim.diagnostic.get(buffer)[1]
  assert(vim.fn.getline(2):sub(finding.col + 1, finding.end_col) == "soyl")
  vim.api.nvim_win_set_cursor(0, { 2, finding.col })
  local range = vim.lsp.util.make_range_params(0, "utf-16").range
  vim.lsp.util.apply_workspace_edit(ask("codeAction", { range = range })[1].edit, "utf-16")
  await_findings(0)

  vim.api.nvim_win_set_cursor(0, { 2, finding.col })
  assert(ask("hover").contents.value:find("In the north bed.", 1, true))
  assert(ask("completion")[1].label == "soil")
  assert(vim.endswith(ask("definition")[1].uri, "/zones.hill"))
  vim.lsp.util.apply_workspace_edit(ask("rename", { newName = "damp" }), "utf-16")
  vim.lsp.util.apply_text_edits(ask("formatting"), buffer, "utf-16")
  vim.cmd("wall")
end

local is_fine, why = pcall(session)
if not is_fine then io.stderr:write(tostring(why)) end
vim.cmd(is_fine and "qall!" or "cquit")
