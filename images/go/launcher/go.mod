module sandglass.dev/launcher

go 1.24
