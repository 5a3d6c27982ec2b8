module github.com/amgsrv/amgsrv

go 1.26
