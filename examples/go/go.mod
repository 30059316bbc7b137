module pi

go 1.19
