[(block) (parameters) (arguments) (list) (record) (record_type) (string) (raw_string)] @fold
