vim.filetype.add({ extension = { onnxtxt = "onnxtxt", onnxtext = "onnxtxt" } })
vim.lsp.config("onnxc", { cmd = { "onnxc", "lsp" }, filetypes = { "onnxtxt", "python" } })
vim.lsp.enable("onnxc")
