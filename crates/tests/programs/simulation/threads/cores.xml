<platform><host id='a' speed='1Gf' core='8'/></platform>
