if exists("b:did_indent")
  finish
endif
let b:did_indent = 1

setlocal indentexpr=OnnxtxtIndent(v:lnum) indentkeys=0},0),0],0<>>,!^F,o,O
let b:undo_indent = "setlocal indentexpr< indentkeys<"

function! OnnxtxtIndent(line) abort
  let previous = prevnonblank(a:line - 1)
  if previous == 0
    return 0
  endif
  let code = substitute(getline(previous), '"\%([^"\\]\|\\.\)*"', '""', 'g')
  let code = substitute(code, '\s*\%(#\|//\).*', '', '')
  " A line that starts with an operator carries on the one above.
  let carries_on = '^\s*\%(=>\|[-+&|^<] \|[=!<>]= \|> [[:alnum:]_"]\)'
  let steps = (code =~ '[[({<]\s*$') - (getline(a:line) =~ '^\s*[])}>]' && getline(a:line) !~ carries_on)
  let steps += (getline(a:line) =~ carries_on) - (code =~ carries_on)
  return max([0, indent(previous) + steps * shiftwidth()])
endfunction
