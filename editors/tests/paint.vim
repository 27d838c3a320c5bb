" Writes the highlight group of each byte of each file.
set runtimepath^=vim
syntax on
filetype plugin on
" Vim links these to other groups unless a colour scheme tells them apart.
highlight String ctermfg=1
highlight Number ctermfg=2
highlight Operator ctermfg=3
highlight Keyword ctermfg=4

function! s:Line(row) abort
  return map(range(1, len(getline(a:row))), 'synIDattr(synIDtrans(synID(a:row, v:val, 1)), "name")')
endfunction

let s:paintings = []
for s:file in readfile($FILES)
  execute 'silent view' fnameescape(s:file)
  call add(s:paintings, map(range(1, line('$')), 's:Line(v:val)'))
endfor
call writefile([json_encode(s:paintings)], $PAINTING)
