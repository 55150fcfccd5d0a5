autocmd BufRead,BufNewFile *.onnxtxt,*.onnxtext setfiletype onnxtxt
