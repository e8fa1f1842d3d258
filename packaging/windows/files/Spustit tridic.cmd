@echo off
chcp 65001 >nul
title tridic
if not exist "%~dp0python\python.exe" (
    echo Nejdřív archiv rozbalte: klepněte na něj pravým tlačítkem a zvolte Extrahovat vše.
    echo Unpack the zip first: right-click it and choose Extract All.
    pause
    exit /b 1
)
echo tridic se spouští a sám otevře prohlížeč. Toto okno nechte otevřené; jeho zavřením tridic ukončíte.
echo tridic is starting and will open your browser. Leave this window open; closing it stops tridic.
"%~dp0python\python.exe" -I -m tridic serve --open %*
if errorlevel 1 pause
