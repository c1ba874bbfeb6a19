module example.com/operator

go 1.26

require github.com/operator-framework/operator-registry v1.50.0
