autocmd BufNewFile,BufRead *.hill setfiletype hill
