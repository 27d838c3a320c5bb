[(block) (parameters) (arguments) (binders) (list) (record) (record_type) (parenthesized) (tuple)] @indent
[")" "]" "}"] @outdent
