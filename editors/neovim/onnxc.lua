vim.filetype.add({ extension = { onnxtxt = "onnxtxt", onnxtext = "onnxtxt" } })
vim.lsp.config("onnxc", { cmd = { "onnxc", "lsp" }, filetypes = { "onnxtxt" } })
vim.lsp.enable("onnxc")
